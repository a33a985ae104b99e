/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/wire/address.h"

#include <arpa/inet.h>

const char *
crag_gid_format(const struct crag_gid *gid, char text[CRAG_GID_TEXT_MAX])
{
	if (crag_gid_is_ipv4(gid))
		return inet_ntop(AF_INET, gid->raw + 12, text, CRAG_GID_TEXT_MAX);
	return inet_ntop(AF_INET6, gid->raw, text, CRAG_GID_TEXT_MAX);
}
