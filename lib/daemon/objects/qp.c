/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates, opens and destroys QPs. */
#include "daemon/objects/private.h"
#include "datapath/raw/raw.h"

/* Leaves room in every slot for the library to carry a small message. */
#define MIN_SEND_STRIDE 192u

struct parents {
	struct crag_object *pd;
	struct crag_xrcd_object *xrcd;
	struct crag_cq_object *send_cq;
	struct crag_cq_object *recv_cq;
	struct crag_srq_object *srq;
};

static int
find_parents(struct crag_client_request *request, const struct crag_qp_request *body,
	     struct parents *found)
{
	if (body->type == IBV_QPT_XRC_RECV)
		return (found->xrcd = crag_object_find(request, CRAG_KIND_XRCD, body->xrcd))
			       ? 0
			       : -EINVAL;
	if (body->type != IBV_QPT_RC && body->type != IBV_QPT_UC && body->type != IBV_QPT_UD &&
	    body->type != IBV_QPT_XRC_SEND && body->type != IBV_QPT_RAW_PACKET)
		return crag_refuse(request, -EOPNOTSUPP,
				   "QP type %u is not offered: use RC, UC, UD, XRC or raw packet",
				   body->type);
	if (!(found->pd = crag_object_find(request, CRAG_KIND_PD, body->pd)))
		return -EINVAL;
	if (body->type == IBV_QPT_RAW_PACKET && !body->send_cq && !body->recv_cq)
		return 0;
	if (!(found->send_cq = crag_object_find(request, CRAG_KIND_CQ, body->send_cq)))
		return -EINVAL;
	if (body->type == IBV_QPT_XRC_SEND)
		return 0;
	if (!(found->recv_cq = crag_object_find(request, CRAG_KIND_CQ, body->recv_cq)) ||
	    (body->srq && !(found->srq = crag_object_find(request, CRAG_KIND_SRQ, body->srq))))
		return -EINVAL;
	if (found->srq && found->srq->rq.xrcd)
		return crag_refuse(request, -EINVAL,
				   "an XRC SRQ serves only XRC targets: create a basic SRQ");
	return 0;
}

static uint32_t
larger(uint32_t a, uint32_t b)
{
	return a > b ? a : b;
}

static int
alloc_send_queue(struct crag_client_request *request, const struct crag_qp_caps *caps,
		 struct crag_held_qp *held)
{
	struct crag_qp_reply *reply = request->reply;
	struct crag_sq *sq = &held->qp.sq;

	if (caps->max_send_wr > CRAG_MAX_WR || caps->max_send_sge > CRAG_MAX_SGE ||
	    caps->max_inline_data > CRAG_MAX_INLINE)
		return crag_refuse(request, -EINVAL,
				   "a send queue of %u requests with %u pieces and %u inline bytes "
				   "is too large: the limits are %u, %u and %u",
				   caps->max_send_wr, caps->max_send_sge, caps->max_inline_data,
				   CRAG_MAX_WR, CRAG_MAX_SGE, CRAG_MAX_INLINE);
	sq->max_sge = larger(caps->max_send_sge, 1);

	uint32_t headers = held->qp.type == IBV_QPT_RAW_PACKET
				   ? ((const struct crag_qp_request *)request->body)->max_tso_header
				   : 0;
	uint32_t body = larger(sizeof(struct crag_wqe_atomic) +
				       sq->max_sge * sizeof(struct crag_sge) + headers,
			       caps->max_inline_data);
	uint32_t stride = larger((sizeof(struct crag_send_wqe) + body + CRAG_CACHE_LINE - 1) &
					 -CRAG_CACHE_LINE,
				 MIN_SEND_STRIDE);
	uint32_t room = stride - sizeof(struct crag_send_wqe);
	int err = crag_ring_alloc(request, caps->max_send_wr, stride, &held->sq, &sq->ring,
				  &reply->sq);

	if (!err)
		err = crag_shared_alloc(request, sizeof(struct crag_qp_shared), &held->shared);
	held->qp.shared = (struct crag_qp_shared *)held->shared.memory;
	reply->shared = held->shared.place;
	reply->caps.max_send_wr = reply->sq.slots;
	reply->caps.max_send_sge = sq->max_sge;
	reply->caps.max_inline_data = room < CRAG_MAX_INLINE ? room : CRAG_MAX_INLINE;
	return err;
}

static int
alloc_queues(struct crag_client_request *request, const struct parents *parents,
	     struct crag_held_qp *held)
{
	const struct crag_qp_caps *caps = &((const struct crag_qp_request *)request->body)->caps;
	struct crag_qp_reply *reply = request->reply;
	struct crag_qp *qp = &held->qp;
	int err = parents->send_cq ? alloc_send_queue(request, caps, held) : 0;

	if (err || !parents->recv_cq)
		return err;
	if (parents->srq) {
		qp->rq = &parents->srq->rq;
		return 0;
	}
	qp->rq = &qp->own_rq;
	qp->rq->handle = qp->handle;
	qp->rq->pd = parents->pd;
	err = crag_rq_alloc(request, caps->max_recv_wr, caps->max_recv_sge, &held->rq, qp->rq,
			    &reply->rq);
	reply->caps.max_recv_wr = reply->rq.slots;
	reply->caps.max_recv_sge = qp->rq->max_sge;
	return err;
}

/* An XRC target may store into the regions of any client, through that one's relay. */
static unsigned int
usable_engines(const struct crag_client *client, const struct crag_qp *qp)
{
	const struct crag_client *other;
	unsigned int count = client->usable_engines;

	if (qp->type == IBV_QPT_XRC_RECV)
		LIST_FOREACH(other, &client->device->sessions->clients, link)
			count = other->opened ? RTE_MIN(count, other->usable_engines) : count;
	return count;
}

static unsigned int
least_loaded_engine(const struct crag_device *device, unsigned int count)
{
	unsigned int best = 0;

	for (unsigned int i = 1; i < count; i++)
		if (device->objects->engine_qps[i] < device->objects->engine_qps[best])
			best = i;
	return best;
}

static struct crag_cq *
use_cq(struct crag_qp_object *user, struct crag_cq_object *cq, unsigned int engine)
{
	if (!cq)
		return NULL;
	crag_object_use(&user->object, &cq->object);
	crag_queue_admit(user->object.client->device, &cq->home, &cq->cq.sharing, engine);
	return &cq->cq;
}

static bool
is_reserved(struct crag_device *device, uint32_t qpn)
{
	CRAG_MODULE_FOREACH(module, device)
		if (module->reserves_qpn && module->reserves_qpn(device, qpn))
			return true;
	return false;
}

static void
give_number(struct crag_device *device, struct crag_qp *qp)
{
	while (!crag_table_reserve(&device->shared.qps, &qp->entry) &&
	       is_reserved(device, qp->entry.number))
		crag_table_remove(&device->shared.qps, &qp->entry);
}

static void
publish(struct crag_qp_object *opener, const struct parents *parents)
{
	struct crag_client *client = opener->object.client;
	struct crag_device *device = client->device;
	struct crag_qp *qp = &opener->held->qp;
	unsigned int engine = least_loaded_engine(device, usable_engines(client, qp));

	crag_object_use(&opener->object, parents->pd);
	crag_object_use(&opener->object, (struct crag_object *)parents->xrcd);
	crag_object_use(&opener->object, (struct crag_object *)parents->srq);
	if (parents->srq)
		crag_queue_admit(device, &parents->srq->home, &parents->srq->rq.sharing, engine);
	qp->send_cq = use_cq(opener, parents->send_cq, engine);
	qp->recv_cq = use_cq(opener, parents->recv_cq, engine);
	qp->xrcd = parents->xrcd ? parents->xrcd->domain : NULL;
	qp->bell = qp->shared ? &client->bells[engine] : NULL;
	qp->worker = device->shared.workers[engine];
	qp->tenant = &client->account->tenants[engine];
	qp->space = qp->shared ? &client->space : NULL;
	opener->held->account = client->account;
	client->account->qps++;
	qp->events.owner = opener;
	give_number(device, qp);
	qp->accessor = (struct crag_accessor){parents->pd, qp->entry.number};
	crag_table_publish(&device->shared.qps, &qp->entry);
	device->objects->engine_qps[engine]++;
}

static void
describe(const struct crag_qp_object *opener, struct crag_qp_reply *reply)
{
	reply->handle = opener->object.handle;
	reply->qpn = opener->held->qp.entry.number;
	reply->engine = opener->held->qp.worker->index;
}

int
crag_on_create_qp(struct crag_client_request *request)
{
	const struct crag_qp_request *body = request->body;
	struct parents parents = {0};
	int err = find_parents(request, body, &parents);

	if (!err && body->type == IBV_QPT_RAW_PACKET)
		err = crag_raw_admit(request);
	if (err)
		return err;

	struct crag_qp_object *opener = crag_object_create(request, CRAG_KIND_QP);

	if (!opener)
		return -ENOMEM;

	struct crag_arenas *memory = &request->device->objects->qp_memory;
	struct crag_block self;

	if (crag_block_alloc_private(memory, sizeof(*opener->held), &self))
		return crag_object_free(&opener->object, -ENOMEM);

	struct crag_held_qp *held = opener->held = (struct crag_held_qp *)self.memory;

	held->self = self;
	held->qp.type = body->type;
	held->qp.handle = opener->object.handle;
	err = alloc_queues(request, &parents, held);
	if (!err)
		err = crag_block_alloc_private(memory, crag_qp_records_size(&held->qp),
					       &held->records);
	if (err)
		return crag_object_free(&opener->object, err);
	crag_qp_init(&held->qp, held->records.memory);
	if (held->qp.type == IBV_QPT_RAW_PACKET)
		crag_raw_qp_init(&held->qp);
	LIST_INSERT_HEAD(&held->openers, opener, link);
	publish(opener, &parents);
	describe(opener, request->reply);
	return 0;
}

int
crag_on_open_qp(struct crag_client_request *request)
{
	const struct crag_open_qp_request *body = request->body;
	struct crag_xrcd_object *xrcd = crag_object_find(request, CRAG_KIND_XRCD, body->xrcd);
	struct crag_held_qp *held = crag_table_find(&request->device->shared.qps, body->qpn);

	if (!xrcd)
		return -EINVAL;
	if (!held || held->qp.xrcd != xrcd->domain)
		return crag_refuse(request, -EINVAL, "the XRC domain has no target QP %u",
				   body->qpn);

	struct crag_qp_object *opener = crag_object_create(request, CRAG_KIND_QP);

	if (!opener)
		return -ENOMEM;
	crag_object_use(&opener->object, &xrcd->object);
	opener->held = held;
	LIST_INSERT_HEAD(&held->openers, opener, link);
	describe(opener, request->reply);
	return 0;
}

/* Openers of QPs that are to go, and how far one engine has come with those that are its own. */
struct removal {
	struct crag_object **openers;
	unsigned int count;
	unsigned int next;
	const struct crag_worker *worker;
};

static struct crag_held_qp *
held_by(const struct crag_object *opener)
{
	return ((const struct crag_qp_object *)opener)->held;
}

/* Moves on to the engine's next QP, and returns it or NULL. */
static struct crag_qp *
next_to_go(struct removal *removal)
{
	for (; removal->next < removal->count; removal->next++) {
		struct crag_held_qp *held = held_by(removal->openers[removal->next]);

		if (held && held->qp.worker == removal->worker)
			return &held->qp;
	}
	return NULL;
}

/* Stops when the last ACKs have filled the burst. */
static int
detach_some(void *argument)
{
	struct removal *removal = argument;
	const struct crag_burst *burst = &removal->worker->burst;

	for (struct crag_qp *qp; (qp = next_to_go(removal));) {
		crag_qp_detach(qp);
		crag_table_remove(&qp->worker->shared->qps, &qp->entry);
		removal->next++;
		if (burst->count && burst->count == burst->room)
			break;
	}
	return 0;
}

/* A client's totals include the QPs that it no longer has. */
static void
keep_traffic(struct crag_client *client, const struct crag_qp *qp)
{
	struct crag_listing_traffic traffic = crag_qp_traffic(qp);

	crag_listing_add(&client->past_traffic, &traffic);
}

/* Only the last opener keeps its QP. */
static void
let_go(struct crag_device *device, struct crag_qp_object *opener)
{
	struct crag_held_qp *held = opener->held;

	LIST_REMOVE(opener, link);
	if (LIST_EMPTY(&held->openers)) {
		crag_local_peer_forget(held);
		crag_multicast_leave_all(device, held);
	} else {
		held->qp.events.owner = LIST_FIRST(&held->openers);
		keep_traffic(opener->object.client, &held->qp);
		opener->held = NULL;
	}
}

static void
withdraw_qps(struct crag_object **openers, unsigned int count)
{
	if (!count)
		return;

	struct crag_device *device = openers[0]->client->device;

	/* A program that gives up at an error must not take the reason with it. */
	crag_events_deliver(device);
	for (unsigned int i = 0; i < count; i++)
		let_go(device, (struct crag_qp_object *)openers[i]);
	for (unsigned int engine = 0; engine < device->shared.worker_count; engine++) {
		struct removal removal = {openers, count, 0, device->shared.workers[engine]};

		while (next_to_go(&removal))
			crag_engines_call(device->engines, engine, detach_some, &removal);
	}
	for (unsigned int i = 0; i < count; i++) {
		struct crag_held_qp *held = held_by(openers[i]);

		if (held) {
			keep_traffic(openers[i]->client, &held->qp);
			crag_event_forget(&device->shared.events, &held->qp.events);
			device->objects->engine_qps[held->qp.worker->index]--;
			held->account->qps--;
		}
	}
}

static int
withdraw_qp(struct crag_object *opener)
{
	if (held_by(opener)->groups)
		return -EBUSY;
	withdraw_qps(&opener, 1);
	return 0;
}

static void
release_qp(struct crag_object *object)
{
	struct crag_held_qp *held = ((struct crag_qp_object *)object)->held;
	struct crag_client *client = object->client;

	if (!held)
		return;
	if (held->hop)
		crag_net_hop_put(client->device->net, held->hop);
	crag_block_free(&client->arenas, &held->shared);
	crag_block_free(&client->arenas, &held->sq);
	crag_block_free(&client->arenas, &held->rq);
	crag_qp_free(&held->qp);
	crag_block_free(&client->device->objects->qp_memory, &held->records);

	struct crag_block self = held->self;

	crag_block_free(&client->device->objects->qp_memory, &self);
}

static CRAG_LAYOUT(crag_qp_object, CRAG_PART(crag_qp_object, object, crag_object),
		   CRAG_LINK(crag_qp_object, link), CRAG_LINK(crag_qp_object, held));

const struct crag_object_type crag_qp_type = {
	.name = "queue pair",
	.key = "qp",
	.limit = CRAG_MAX_QP,
	.layout = &crag_qp_object_layout,
	.carry = crag_opener_carry,
	.withdraw = withdraw_qp,
	.withdraw_many = withdraw_qps,
	.release = release_qp,
};
