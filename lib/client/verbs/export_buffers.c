/* SPDX-License-Identifier: BSD-3-Clause */
/* The newer verbs that allocate and register memory. A buffer is ordinary private memory. */
#include <stdlib.h>
#include <sys/mman.h>

#include "client/base/log.h"
#include "client/verbs/newer.h"

/* A handle is opaque. Those of this library have the lowest bit set, and the stock one's do not. */
#define OURS 1

struct buffer {
	struct ibv_pd *pd;
	char *start;
	size_t size;
};

enum mr_attr_mask {
	MR_IOVA = 1 << 0,
	MR_ADDR = 1 << 1,
	MR_BUF = 1 << 5,
};

/* struct ibv_mr_init_attr. An older program's ends before `buf`, and does not set MR_BUF. */
struct mr_attr {
	size_t length;
	int access;
	uint64_t comp_mask;
	uint64_t iova;
	void *addr;
	int fd;
	uint64_t fd_offset;
	void *dmah;
	void *buf;
};

/* clang-format off */
VB_NEWER(void *, ibv_alloc_buf, (struct ibv_pd *pd, size_t size, void **buf));
VB_NEWER(void, ibv_free_buf, (void *buf));
VB_NEWER(int, ibv_export_buf_dmabuf_fd, (void *buf));
VB_NEWER(struct ibv_mr *, ibv_reg_mr_ex, (struct ibv_pd *pd, struct mr_attr *attr));
VB_NEWER(struct ibv_mr *, ibv_reg_buf_mr,
	 (struct ibv_pd *pd, void *buf, void *addr, size_t length, int access));
/* clang-format on */

/* NULL for the stock library's. */
static struct buffer *
buffer_of(void *handle)
{
	return (uintptr_t)handle & OURS ? (struct buffer *)((char *)handle - OURS) : NULL;
}

void *
vb_ibv_alloc_buf(struct ibv_pd *pd, size_t size, void **buf)
{
	__auto_type stock = VB_STOCK_FOR(pd->context, ibv_alloc_buf);

	if (stock)
		return stock(pd, size, buf);

	struct buffer *buffer = malloc(sizeof(*buffer));
	void *start = buffer ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				    -1, 0)
			     : MAP_FAILED;

	if (start == MAP_FAILED) {
		free(buffer);
		return NULL;
	}
	*buffer = (struct buffer){pd, start, size};
	*buf = (char *)buffer + OURS;
	return start;
}

void
vb_ibv_free_buf(void *buf)
{
	struct buffer *buffer = buffer_of(buf);

	if (buffer) {
		munmap(buffer->start, buffer->size);
		free(buffer);
	} else if (buf) {
		VB_STOCK_AS(vb_ibv_free_buf, "ibv_free_buf")(buf);
	}
}

int
vb_ibv_export_buf_dmabuf_fd(void *buf)
{
	__auto_type stock = VB_STOCK_AS(vb_ibv_export_buf_dmabuf_fd, "ibv_export_buf_dmabuf_fd");

	return stock && !buffer_of(buf) ? stock(buf) : vb_as_minus_one(-ENODATA);
}

static int
check(const struct ibv_pd *pd, const struct mr_attr *attr)
{
	if (attr->comp_mask & ~(uint64_t)(MR_IOVA | MR_ADDR | MR_BUF))
		return -EOPNOTSUPP;
	if (!(attr->comp_mask & MR_ADDR))
		return vb_refuse(-EINVAL, "the region has no address: set IBV_REG_MR_MASK_ADDR");
	if (!(attr->comp_mask & MR_BUF))
		return 0;

	const struct buffer *buffer = buffer_of(attr->buf);

	if (!buffer || buffer->pd != pd)
		return vb_refuse(-EINVAL, "the buffer belongs to another PD: pass its own");

	size_t offset = (uintptr_t)attr->addr - (uintptr_t)buffer->start;

	if (offset > buffer->size || attr->length > buffer->size - offset)
		return vb_refuse(
			-EINVAL,
			"the range lies outside the buffer: correct its address or length");
	return 0;
}

static struct ibv_mr *
register_plainly(struct ibv_pd *pd, const struct mr_attr *attr)
{
	if (vb_as_errno(check(pd, attr)))
		return NULL;
	return ibv_reg_mr_iova2(pd, attr->addr, attr->length,
				attr->comp_mask & MR_IOVA ? attr->iova : (uintptr_t)attr->addr,
				attr->access);
}

struct ibv_mr *
vb_ibv_reg_mr_ex(struct ibv_pd *pd, struct mr_attr *attr)
{
	__auto_type stock = VB_STOCK_FOR(pd->context, ibv_reg_mr_ex);
	bool has_our_buffer = attr->comp_mask & MR_BUF && buffer_of(attr->buf);

	return stock && !has_our_buffer ? stock(pd, attr) : register_plainly(pd, attr);
}

struct ibv_mr *
vb_ibv_reg_buf_mr(struct ibv_pd *pd, void *buf, void *addr, size_t length, int access)
{
	__auto_type stock = VB_STOCK_FOR(pd->context, ibv_reg_buf_mr);

	if (stock && !buffer_of(buf))
		return stock(pd, buf, addr, length, access);
	return register_plainly(
		pd, &(struct mr_attr){length, access, MR_ADDR | MR_BUF, .addr = addr, .buf = buf});
}
