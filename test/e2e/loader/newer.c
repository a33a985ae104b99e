/* SPDX-License-Identifier: BSD-3-Clause */
/* Uses what rdma-core added from release 59 to 65, on the first device. The types are from there.
 */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>

#include <rdma/rdma_cma.h>

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

enum {
	WITH_IOVA = 1,
	WITH_ADDR = 2,
	WITH_FD = 4
};
enum {
	ADDRINFO_RESOLVED = 16,
	ADDRINFO_ERROR,
	USER
};

struct mr_attr {
	size_t length;
	int access;
	uint64_t comp_mask, iova;
	void *addr;
	int fd;
	uint64_t fd_offset;
	void *dmah, *buf;
};

struct ibv_mr *reg_mr_ex(struct ibv_pd *pd, struct mr_attr *attr) __asm__("ibv_reg_mr_ex");
void *alloc_dmah(struct ibv_context *context, void *attr) __asm__("ibv_alloc_dmah");
void *alloc_buf(struct ibv_pd *pd, size_t size, void **buf) __asm__("ibv_alloc_buf");
void free_buf(void *buf) __asm__("ibv_free_buf");
struct ibv_mr *reg_buf_mr(struct ibv_pd *pd, void *buf, void *addr, size_t length,
			  int access) __asm__("ibv_reg_buf_mr");
void *create_comp_cntr(struct ibv_context *context, void *attr) __asm__("ibv_create_comp_cntr");
int write_cm_event(struct rdma_cm_id *id, int event, int status,
		   uint64_t arg) __asm__("rdma_write_cm_event");
int resolve_addrinfo(struct rdma_cm_id *id, const char *node, const char *service,
		     const struct rdma_addrinfo *hints) __asm__("rdma_resolve_addrinfo");
int query_addrinfo(struct rdma_cm_id *id,
		   struct rdma_addrinfo **info) __asm__("rdma_query_addrinfo");

static void
use_a_buffer(struct ibv_pd *pd)
{
	void *buf;
	char *start = alloc_buf(pd, 100, &buf);
	struct ibv_mr *mr = reg_buf_mr(pd, buf, start + 1, 99, IBV_ACCESS_LOCAL_WRITE);

	CHECK(mr && mr->addr == start + 1 && mr->length == 99 && !ibv_dereg_mr(mr));
	CHECK(!reg_buf_mr(pd, buf, start + 1, 100, 0) && errno == EINVAL);
	CHECK(!reg_buf_mr(ibv_alloc_pd(pd->context), buf, start, 1, 0) && errno == EINVAL);
	free_buf(buf);
}

static void
use_verbs(struct ibv_context *context)
{
	int (*query_speed)(struct ibv_context *, uint32_t, uint64_t *) =
		dlvsym(dlopen("libibverbs.so.1", RTLD_NOW), "ibv_query_port_speed", "IBVERBS_1.16");
	static char memory[4096];
	struct mr_attr attr = {sizeof(memory), IBV_ACCESS_LOCAL_WRITE, WITH_ADDR, .addr = memory};
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_mr *mr = reg_mr_ex(pd, &attr);
	uint64_t speed = 0, zeros[4] = {0};

	CHECK(query_speed && !query_speed(context, 1, &speed));
	CHECK(query_speed(context, 2, &speed) == EINVAL);
	CHECK(mr && mr->addr == memory && mr->length == sizeof(memory) && !ibv_dereg_mr(mr));
	attr.comp_mask = WITH_IOVA;
	CHECK(!reg_mr_ex(pd, &attr) && errno == EINVAL);
	attr.comp_mask = WITH_IOVA | WITH_FD;
	CHECK(!reg_mr_ex(pd, &attr) && errno == EOPNOTSUPP);
	CHECK(!alloc_dmah(context, zeros) && errno == EOPNOTSUPP);
	use_a_buffer(pd);
	CHECK(!create_comp_cntr(context, zeros) && errno == EOPNOTSUPP);
	printf("speed %ju\n", (uintmax_t)speed);
}

static bool
has_event(const struct rdma_cm_id *id)
{
	return poll(&(struct pollfd){.fd = id->channel->fd, .events = POLLIN}, 1, 0) == 1;
}

static uint64_t
expect(struct rdma_cm_id *id, int type)
{
	struct rdma_cm_event *event;
	uint64_t argument;

	CHECK(has_event(id) && !rdma_get_cm_event(id->channel, &event));
	CHECK(event->id == id && (int)event->event == type);
	memcpy(&argument, &event->param, sizeof(argument));
	CHECK(!rdma_ack_cm_event(event));
	return argument;
}

static void
use_rdmacm(void)
{
	const struct rdma_addrinfo numeric = {.ai_flags = RAI_NUMERICHOST};
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id, *other;

	CHECK(!rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	CHECK(!rdma_create_id(channel, &other, NULL, RDMA_PS_TCP));
	CHECK(write_cm_event(id, RDMA_CM_EVENT_ESTABLISHED, 0, 0) == -1 && errno == EINVAL);
	CHECK(!write_cm_event(id, USER, 0, 1) && !write_cm_event(id, USER, 0, 2));
	CHECK(!write_cm_event(other, USER, 0, 3) && !rdma_destroy_id(other));
	CHECK(expect(id, USER) == 1);
	CHECK(expect(id, USER) == 2 && !has_event(id));

	CHECK(!resolve_addrinfo(id, "no number", "7", &numeric));
	expect(id, ADDRINFO_ERROR);
	CHECK(query_addrinfo(id, &info) == -1);
	CHECK(!resolve_addrinfo(id, "192.0.2.9", "7", &numeric));
	expect(id, ADDRINFO_RESOLVED);
	CHECK(!query_addrinfo(id, &info));
	CHECK(ntohs(((struct sockaddr_in *)info->ai_dst_addr)->sin_port) == 7);
	rdma_freeaddrinfo(info);
}

int
main(void)
{
	struct ibv_context **contexts = rdma_get_devices(NULL);

	CHECK(contexts);
	use_verbs(contexts[0]);
	use_rdmacm();
	return 0;
}
