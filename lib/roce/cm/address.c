/* SPDX-License-Identifier: BSD-3-Clause */
/* Socket addresses, and their place in the GID table. */
#include "roce/cm/private.h"

bool
crag_cm_is_wildcard(const struct crag_gid *ip)
{
	return crag_gid_is_ipv4(ip) ? !crag_get32(ip->raw + 12)
				    : crag_gid_equal(ip, &(struct crag_gid){0});
}

bool
crag_cm_is_loopback(const struct crag_gid *ip)
{
	return crag_gid_is_ipv4(ip) ? ip->raw[12] == IN_LOOPBACKNET
				    : crag_gid_equal(ip, &(struct crag_gid){.raw[15] = 1});
}

bool
crag_cm_is_link_local(const struct crag_gid *ip)
{
	return crag_get16(ip->raw) >> 6 == 0xfe80 >> 6;
}

struct cm_address
crag_cm_address_of(const struct crag_gid *ip, uint16_t port, unsigned int ifindex)
{
	return (struct cm_address){
		.ip = *ip,
		.scope = crag_cm_is_link_local(ip) ? ifindex : 0,
		.family = crag_gid_is_ipv4(ip) ? AF_INET : AF_INET6,
		.port = port,
	};
}

int
crag_cm_address_read(const struct crag_cm_id *id, const union crag_cm_address *from,
		     struct cm_address *address)
{
	struct crag_gid ip;

	if (from->any.sa_family == AF_INET)
		ip = crag_gid_from_ipv4(&from->v4.sin_addr);
	else if (from->any.sa_family == AF_INET6)
		memcpy(ip.raw, &from->v6.sin6_addr, sizeof(ip.raw));
	else
		return CM_REFUSE(id, -EAFNOSUPPORT, "the address must be of AF_INET or AF_INET6");
	*address = crag_cm_address_of(&ip, ntohs(from->v4.sin_port), from->v6.sin6_scope_id);
	address->family = from->any.sa_family;
	return 0;
}

void
crag_cm_address_write(const struct cm_address *address, union crag_cm_address *to)
{
	memset(to, 0, sizeof(*to));
	to->any.sa_family = address->family;
	to->v4.sin_port = htons(address->port);
	if (address->family == AF_INET) {
		memcpy(&to->v4.sin_addr, address->ip.raw + 12, sizeof(to->v4.sin_addr));
	} else {
		memcpy(&to->v6.sin6_addr, address->ip.raw, sizeof(to->v6.sin6_addr));
		to->v6.sin6_scope_id = address->scope;
	}
}

int
crag_cm_gid_find(struct crag_cm *cm, const struct crag_gid *ip, unsigned int ifindex, bool roce_v1)
{
	for (int i = 0; i < CRAG_NET_GIDS; i++) {
		const struct crag_net_gid *entry = CM_HOST(cm, gid, i);

		if (entry && entry->roce_v1 == roce_v1 && crag_gid_equal(&entry->gid, ip) &&
		    (!ifindex || entry->ifindex == ifindex))
			return i;
	}
	return -1;
}

int
crag_cm_gid_choose(const struct crag_cm_id *id, const struct crag_gid *ip, unsigned int ifindex)
{
	int v1 = crag_cm_gid_find(id->cm, ip, ifindex, true);
	int v2 = crag_cm_gid_find(id->cm, ip, ifindex, false);

	if (v1 < 0 && v2 < 0)
		return CM_REFUSE(id, CRAG_CM_FOREIGN, "the address is not one of this device's");
	if (id->options.roce_version != CRAG_CM_ROCE_VERSION_1)
		return v2 < 0 ? v1 : v2;
	if (v1 < 0)
		return CM_REFUSE(
			id, -EPROTONOSUPPORT,
			"the address has no GID for RoCE v1: switch that on in the daemon");
	return v1;
}

void
crag_cm_use_gid(struct crag_cm_id *id, unsigned int index)
{
	id->path.source = *CM_HOST(id->cm, gid, index);
	id->path.index = index;
	id->has_device = true;
	id->address_lost = false;
}
