/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/devices.h"

#include <stdlib.h>

#include "client/base/log.h"
#include "client/rdmacm/foreign.h"
#include "client/rdmacm/session.h"

struct list {
	struct ibv_context **stock;
	struct ibv_context *contexts[];
};

static void
free_stock_list(struct ibv_context **stock)
{
	if (stock)
		RCM_STOCK(rdma_free_devices, stock);
}

int
rcm_devices_get(int *count, struct ibv_context ***contexts)
{
	char why[CRAG_WHY_MAX];
	bool own = !rcm_session_open(why);
	int others = 0, n = 0;
	struct ibv_context **stock =
		rcm_foreign_available() ? RCM_STOCK(rdma_get_devices, &others) : NULL;

	if (count)
		*count = 0;
	if (!own && !stock)
		return vb_refuse_for_absence("no RDMA device to connect with: %s", why);

	struct list *list = calloc(1, sizeof(*list) + (others + CRAG_MAX_DEVICES + 1) *
							      sizeof(struct ibv_context *));

	if (!list) {
		free_stock_list(stock);
		return -ENOMEM;
	}
	list->stock = stock;
	for (unsigned int i = 0; i < rcm_session_devices(); i++)
		list->contexts[n++] = rcm_session_verbs(i);
	/* The stock library opens every device that the verbs list, and Crag's is among them. */
	for (int i = 0; stock && i < others; i++)
		if (!rcm_session_serves(stock[i]->device))
			list->contexts[n++] = stock[i];
	if (count)
		*count = n;
	*contexts = list->contexts;
	return 0;
}

int
rcm_devices_free(struct ibv_context **contexts)
{
	if (contexts) {
		struct list *list = vb_container(contexts, struct list, contexts);

		free_stock_list(list->stock);
		free(list);
	}
	return 0;
}
