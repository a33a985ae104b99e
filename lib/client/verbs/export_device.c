/* SPDX-License-Identifier: BSD-3-Clause */
/* The exported verbs about devices and their ports. */
#include "client/verbs/dispatch.h"
#include "client/verbs/events.h"
#include "client/verbs/query.h"

/* The older calls report an unused index as an entry of zeros. */
static int
gid_or_zeros(struct ibv_context *context, uint8_t port, uint32_t index, struct ibv_gid_entry *entry)
{
	*entry = (struct ibv_gid_entry){0};

	int err = vb_query_gid(vb_context(context), port, index, 0, entry, sizeof(*entry));

	return err == -ENODATA ? 0 : err;
}

struct ibv_device **
ibv_get_device_list(int *num_devices)
{
	return VB_AS_POINTER(struct ibv_device *, vb_device_list, num_devices);
}

void
ibv_free_device_list(struct ibv_device **list)
{
	vb_device_list_free(list);
}

const char *
ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

__be64
ibv_get_device_guid(struct ibv_device *device)
{
	VB_DISPATCH_DEVICE(device, ibv_get_device_guid, device);
	return vb_device_guid(device);
}

int
ibv_get_device_index(struct ibv_device *device)
{
	VB_DISPATCH_DEVICE(device, ibv_get_device_index, device);
	/* The index is the kernel's, which does not know the device. */
	return -1;
}

struct ibv_context *
ibv_open_device(struct ibv_device *device)
{
	VB_DISPATCH_DEVICE(device, ibv_open_device, device);
	return VB_AS_POINTER(struct ibv_context, vb_context_open, device);
}

struct ibv_context *
ibv_import_device(int cmd_fd)
{
	return VB_AS_POINTER(struct ibv_context, vb_device_import, cmd_fd);
}

int
ibv_close_device(struct ibv_context *context)
{
	VB_DISPATCH(context, ibv_close_device, context);
	vb_context_close(vb_context(context));
	return 0;
}

int
ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	VB_DISPATCH(context, ibv_query_device, context, device_attr);
	return vb_as_errno(vb_query_device(vb_context(context), device_attr, sizeof(*device_attr)));
}

int
ibv_query_port(struct ibv_context *context, uint8_t port_num,
	       struct _compat_ibv_port_attr *port_attr)
{
	VB_DISPATCH(context, ibv_query_port, context, port_num, port_attr);
	/* Programs that call this have the structure as it was before it grew. */
	return vb_as_errno(vb_query_port(vb_context(context), port_num, port_attr,
					 offsetof(struct ibv_port_attr, port_cap_flags2)));
}

int
ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
	VB_DISPATCH(context, ibv_query_gid, context, port_num, index, gid);

	struct ibv_gid_entry entry;
	int err = gid_or_zeros(context, port_num, index, &entry);

	if (!err)
		*gid = entry.gid;
	return vb_as_minus_one(err);
}

int
ibv_query_gid_type(struct ibv_context *context, uint8_t port_num, unsigned int index,
		   enum vb_sysfs_gid_type *type)
{
	VB_DISPATCH(context, ibv_query_gid_type, context, port_num, index, type);

	struct ibv_gid_entry entry;
	int err = gid_or_zeros(context, port_num, index, &entry);

	if (!err)
		*type = entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? VB_SYSFS_ROCE_V2
							       : VB_SYSFS_ROCE_V1;
	return vb_as_minus_one(err);
}

int
_ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
		  struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
	VB_DISPATCH(context, _ibv_query_gid_ex, context, port_num, gid_index, entry, flags,
		    entry_size);
	return vb_as_errno(
		vb_query_gid(vb_context(context), port_num, gid_index, flags, entry, entry_size));
}

ssize_t
_ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries, size_t max_entries,
		     uint32_t flags, size_t entry_size)
{
	VB_DISPATCH(context, _ibv_query_gid_table, context, entries, max_entries, flags,
		    entry_size);
	return vb_query_gid_table(vb_context(context), entries, max_entries, flags, entry_size);
}

int
ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
	VB_DISPATCH(context, ibv_query_pkey, context, port_num, index, pkey);
	return vb_as_minus_one(vb_query_pkey(port_num, index, pkey));
}

int
ibv_get_pkey_index(struct ibv_context *context, uint8_t port_num, __be16 pkey)
{
	VB_DISPATCH(context, ibv_get_pkey_index, context, port_num, pkey);
	return vb_as_minus_one(vb_find_pkey(port_num, pkey));
}

int
ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	VB_DISPATCH(context, ibv_get_async_event, context, event);
	return vb_as_minus_one(vb_events_get_async(vb_context(context), event));
}

void
ibv_ack_async_event(struct ibv_async_event *event)
{
	struct ibv_context *context = vb_events_owner(event);

	if (!context)
		return;
	VB_DISPATCH(context, ibv_ack_async_event, event);
	vb_events_ack_async(event);
}
