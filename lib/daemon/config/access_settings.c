/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings that say who may use the daemon. */
#include <grp.h>

#include "daemon/config/values.h"

static bool
parse_allow(struct settings *settings, const char *text)
{
	struct crag_config *config = &settings->config;

	config->socket_group = (gid_t)-1;
	if (!strcasecmp(text, "all") || !strcasecmp(text, "none")) {
		config->socket_mode = strcasecmp(text, "all") ? 0600 : 0666;
		return true;
	}

	const struct group *group = getgrnam(text);

	if (!group)
		return refuse(settings,
			      "there is no such group; give all or none, or make it with groupadd");
	config->socket_mode = 0660;
	config->socket_group = group->gr_gid;
	return true;
}

static void
show_allow(SHOW)
{
	const struct group *group =
		config->socket_group == (gid_t)-1 ? NULL : getgrgid(config->socket_group);

	fputs(group ? group->gr_name : config->socket_mode == 0666 ? "all" : "none", out);
}

static bool
parse_socket(struct settings *settings, const char *text)
{
	if (snprintf(settings->socket, sizeof(settings->socket), "%s", text) >=
	    (int)sizeof(settings->socket))
		return refuse(settings, "give a path shorter than %zu bytes",
			      sizeof(settings->socket));
	settings->config.socket = settings->socket;
	return true;
}

static void
show_socket(SHOW)
{
	if (config->socket)
		write_quoted(config->socket, out);
}

const struct setting access_settings[] = {
	{"allow", 0, parse_allow, show_allow, "all|GROUP",
	 "who may use the device besides the daemon's user (none)",
	 RELOADS_ALL(socket_mode, socket_group)},
	{"socket", 0, parse_socket, show_socket, "PATH",
	 "where to listen; clients then need CRAG_SOCKET=PATH", NEEDS_RESTART},
	{0},
};
