/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/select_device.h"

#include <infiniband/cragdv_cm.h>

#include "abi/cm.h"
#include "client/base/log.h"
#include "client/rdmacm/address.h"
#include "client/rdmacm/own.h"
#include "client/rdmacm/session.h"

static int
set_again(struct rcm_id *id, int level, int name, struct rcm_saved_option *saved)
{
	struct rcm_option option = {level, name, &saved->value, saved->size};

	return saved->size ? rcm_own.set_option(id, &option) : 0;
}

/* Makes the id anew on `device`, and leaves it as it was. Returns 0, and the handle, if all works.
 */
static int
try_on(struct rcm_id *id, unsigned int device, int (*attempt)(struct rcm_id *, void *),
       void *argument, uint32_t *made)
{
	unsigned int home = id->device;
	uint32_t handle = id->handle;

	id->device = device;

	int err = rcm_own_create(id);

	if (!err) {
		*made = id->handle;
		err = set_again(id, CRAGDV_OPTION_LEVEL, CRAGDV_OPTION_ROCE_VERSION,
				&id->roce_version);
		for (int name = 0; name < RCM_ID_OPTIONS && !err; name++)
			err = set_again(id, RDMA_OPTION_ID, name, &id->options[name]);
		err = err ?: attempt(id, argument);
		if (err)
			rcm_session_destroy(device, CRAG_KIND_CM_ID, *made);
	}
	id->device = home;
	/* The daemon may have gone meanwhile. */
	id->handle = id->handle ? handle : 0;
	return err;
}

int
rcm_select_device(struct rcm_id *id, int (*attempt)(struct rcm_id *, void *), void *argument)
{
	for (unsigned int device = 0; device < rcm_session_devices() && !id->rdma.verbs; device++) {
		uint32_t made = 0;
		int err = device == id->device ? CRAG_CM_FOREIGN
					       : try_on(id, device, attempt, argument, &made);

		if (!err) {
			rcm_own_destroy(id);
			id->device = device;
			id->handle = rcm_session_devices() ? made : 0;
		}
		if (err != CRAG_CM_FOREIGN)
			return err;
	}
	return CRAG_CM_FOREIGN;
}

static int
listen_here(struct rcm_id *id, void *backlog)
{
	return rcm_own.bind(id, &id->rdma.route.addr.src_addr)
		       ?: rcm_own.listen(id, *(int *)backlog);
}

void
rcm_listen_on_all_devices(struct rcm_id *id, int backlog)
{
	for (unsigned int device = 0; device < rcm_session_devices(); device++) {
		uint32_t made = 0;

		if (device == id->device || id->other_listeners[device])
			continue;

		int err = try_on(id, device, listen_here, &backlog, &made);

		if (err)
			vb_log(VB_LOG_REFUSAL,
			       "cannot listen on port %u of crag%u (%s): choose another port to "
			       "serve all devices",
			       ntohs(rcm_address_port(&id->rdma.route.addr.src_addr)), device,
			       strerror(-err));
		else
			id->other_listeners[device] = made;
	}
}
