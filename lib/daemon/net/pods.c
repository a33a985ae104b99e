/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The addresses of macvlan and ipvlan interfaces that were moved into other network namespaces.
 * The kernel tells of no change there without more privilege, so they are read each second.
 */
#include <errno.h>
#include <linux/net_namespace.h>
#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/net/private.h"

#define MAX_CHILDREN 4
/* A pod that has more links and addresses is read less often, in proportion. */
#define MESSAGES_A_TICK 64

struct reading {
	const struct crag_net *net;
	unsigned int child_count, messages;
	struct {
		unsigned int ifindex; /* in the pod */
		struct crag_net_gid entry;
	} children[MAX_CHILDREN];
	struct pod found;
};

static void
read_id(const struct nlmsghdr *message, void *id)
{
	crag_netlink_get(crag_netlink_find(message, sizeof(struct rtgenmsg), NETNSA_NSID), id,
			 sizeof(int32_t));
}

/* The id by which the daemon's namespace knows another, or itself. -1 if there is none. */
static int32_t
id_of(struct crag_net *net, int namespace)
{
	static const uint16_t steps[] = {RTM_NEWNSID, RTM_GETNSID};
	int32_t id = NETNSA_NSID_NOT_ASSIGNED;

	for (size_t i = 0; i < MNL_ARRAY_SIZE(steps); i++) {
		struct nlmsghdr *request = crag_netlink_begin(
			&net->netlink, steps[i], 0, &(struct rtgenmsg){0}, sizeof(struct rtgenmsg));

		mnl_attr_put_u32(request, NETNSA_FD, namespace);
		if (steps[i] == RTM_NEWNSID)
			mnl_attr_put_u32(request, NETNSA_NSID, id);
		crag_netlink_ask(&net->netlink, read_id, &id);
	}
	return id;
}

static void
read_child(const struct nlmsghdr *message, void *context)
{
	struct reading *reading = context;
	struct interface child;
	const struct interface *parent = crag_link_read_child(message, &reading->net->interfaces,
							      reading->net->pods.home, &child);

	reading->messages++;
	/* Neighbours are resolved on the parent, so the two must be on one VLAN. */
	if (!parent || child.vlan != parent->vlan || reading->child_count == MAX_CHILDREN)
		return;

	struct crag_net_gid *entry = &reading->children[reading->child_count].entry;

	reading->children[reading->child_count++].ifindex = child.ifindex;
	*entry = (struct crag_net_gid){
		.ifindex = parent->ifindex, .vlan = parent->vlan, .in_pod = true};
	memcpy(entry->mac, child.mac, sizeof(entry->mac));
}

static void
read_address(const struct nlmsghdr *message, void *context)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	struct reading *reading = context;
	struct pod *found = &reading->found;

	reading->messages++;
	for (unsigned int i = 0; i < reading->child_count; i++) {
		struct crag_net_gid entry = reading->children[i].entry;

		if (reading->children[i].ifindex == header->ifa_index &&
		    crag_gid_read_address(message, &entry) && !gid_is_ipv6_link_local(&entry.gid) &&
		    found->count < MAX_POD_ADDRESSES)
			found->addresses[found->count++] = entry;
	}
}

/* The kernel looks at the attributes of this dump only in its strict mode. */
static int
read_addresses(struct crag_net *net, int32_t id, uint8_t family, struct reading *reading)
{
	struct ifaddrmsg header = {.ifa_family = family};

	mnl_attr_put_u32(
		crag_netlink_begin(&net->netlink, RTM_GETADDR, NLM_F_DUMP, &header, sizeof(header)),
		IFA_TARGET_NETNSID, id);
	mnl_socket_setsockopt(net->netlink.questions, NETLINK_GET_STRICT_CHK, &(int){1},
			      sizeof(int));

	int err = crag_netlink_ask(&net->netlink, read_address, reading);

	mnl_socket_setsockopt(net->netlink.questions, NETLINK_GET_STRICT_CHK, &(int){0},
			      sizeof(int));
	return err;
}

static bool
have_equal_addresses(const struct pod *one, const struct pod *other)
{
	for (unsigned int i = 0; i < one->count && one->count == other->count; i++) {
		const struct crag_net_gid *a = &one->addresses[i], *b = &other->addresses[i];

		if (!crag_gid_equal(&a->gid, &b->gid) || a->ifindex != b->ifindex ||
		    a->prefix_length != b->prefix_length ||
		    memcmp(a->mac, b->mac, sizeof(a->mac)) != 0)
			return false;
	}
	return one->count == other->count;
}

/*
 * Returns whether the addresses have changed, or -EINVAL if the namespace has gone. If the reading
 * fails, they stand until the next one.
 */
static int
read_pod(struct crag_net *net, struct pod *pod)
{
	struct reading reading = {.net = net, .found = {.cookie = pod->cookie, .id = pod->id}};
	struct ifinfomsg header = {0};
	struct nlmsghdr *request =
		crag_netlink_begin(&net->netlink, RTM_GETLINK, NLM_F_DUMP, &header, sizeof(header));

	mnl_attr_put_u32(request, IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS);
	mnl_attr_put_u32(request, IFLA_TARGET_NETNSID, pod->id);

	int err = crag_netlink_ask(&net->netlink, read_child, &reading);

	if (!err && reading.child_count)
		err = read_addresses(net, pod->id, AF_INET, &reading)
			      ?: read_addresses(net, pod->id, AF_INET6, &reading);

	bool changed = !err && !have_equal_addresses(pod, &reading.found);

	if (changed)
		*pod = reading.found;
	pod->rest = reading.messages / MESSAGES_A_TICK;
	return err == -EINVAL ? err : changed;
}

bool
crag_pods_read(struct crag_net *net)
{
	struct pods *pods = &net->pods;
	bool changed = false;

	for (unsigned int i = pods->count; i--;) {
		struct pod *pod = &pods->list[i];

		if (pod->rest) {
			pod->rest--;
			continue;
		}

		int result = read_pod(net, pod);

		changed |= result != 0;
		if (result < 0)
			*pod = pods->list[--pods->count];
	}
	return changed;
}

static uint64_t
namespace_cookie(int sock)
{
	uint64_t cookie = 0;

	getsockopt(sock, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
	return cookie;
}

/* Any user can make a namespace, and fill it with interfaces that take long to read. */
static bool
was_made_by_root(int namespace)
{
	int users = ioctl(namespace, NS_GET_USERNS);
	uid_t maker = (uid_t)-1;

	if (users >= 0) {
		ioctl(users, NS_GET_OWNER_UID, &maker);
		close(users);
	}
	return !maker;
}

static int32_t
id_of_socket(struct crag_net *net, int sock)
{
	int namespace = ioctl(sock, SIOCGSKNS);

	if (namespace < 0)
		return NETNSA_NSID_NOT_ASSIGNED;

	int32_t id = was_made_by_root(namespace) ? id_of(net, namespace) : NETNSA_NSID_NOT_ASSIGNED;

	close(namespace);
	return id;
}

/* That of a dead pod with the same id, or a free one, or that of a pod without addresses. */
static struct pod *
place_for(struct pods *pods, int32_t id)
{
	struct pod *idle = NULL;

	for (struct pod *pod = pods->list; pod < pods->list + pods->count; pod++) {
		if (pod->id == id)
			return pod;
		if (!pod->count)
			idle = pod;
	}
	return pods->count < MAX_PODS ? &pods->list[pods->count++] : idle;
}

void
crag_net_meet(struct crag_net *net, int client)
{
	int own = mnl_socket_get_fd(net->netlink.questions);
	uint64_t cookie = namespace_cookie(client);
	struct pods *pods = &net->pods;

	/* A socket cannot have another namespace's addresses. */
	if (net->uses_ip_stack || cookie == namespace_cookie(own))
		return;
	for (unsigned int i = 0; i < pods->count; i++)
		if (pods->list[i].cookie == cookie)
			return;

	int32_t id = id_of_socket(net, client);

	if (id < 0 || (!pods->count && (pods->home = id_of_socket(net, own)) < 0))
		return;

	struct pod *pod = place_for(pods, id);

	if (!pod)
		return;
	*pod = (struct pod){.cookie = cookie, .id = id};
	read_pod(net, pod);
	net->stale |= STALE_INTERFACES;
	crag_net_update_timer(net);
}
