/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains. */
#include "daemon/objects/private.h"

int
crag_on_alloc_pd(struct crag_client_request *request)
{
	struct crag_object *pd = crag_object_create(request, CRAG_KIND_PD);

	if (!pd)
		return -ENOMEM;
	((struct crag_handle_reply *)request->reply)->handle = pd->handle;
	return 0;
}

const struct crag_object_type crag_pd_type = {
	.name = "protection domain",
	.key = "pd",
	.limit = CRAG_MAX_PD,
	.layout = &crag_object_layout,
};
