/* SPDX-License-Identifier: BSD-3-Clause */
/* The addresses that the interfaces are given. */
#include <arpa/inet.h>

#include "daemon/config/values.h"

static bool
read_address(struct settings *settings, char *word, struct crag_address *address)
{
	char *length = word;
	const char *host = strsep(&length, "/"), *end = NULL;
	uint8_t ipv4[4];
	bool is_ipv4 = inet_pton(AF_INET, host, ipv4) == 1;

	if (is_ipv4)
		address->gid = crag_gid_from_ipv4(ipv4);
	else if (inet_pton(AF_INET6, host, address->gid.raw) != 1 ||
		 crag_gid_is_ipv4(&address->gid))
		return refuse(settings, "give an address such as 192.0.2.1/24 or 2001:db8::1/64, "
					"optionally followed by dev crag1");
	if (length)
		end = scan_number(length, 1, is_ipv4 ? 32 : 128, &address->prefix_length);
	if (!end || *end)
		return refuse(settings, "give its prefix length too, as in %.46s/%d", host,
			      is_ipv4 ? 24 : 64);
	if (crag_gid_is_multicast(&address->gid) ||
	    (is_ipv4 ? !ipv4[0] || ipv4[0] == IN_LOOPBACKNET
		     : !memcmp(address->gid.raw, &in6addr_any, sizeof(address->gid.raw) - 1)))
		return refuse(settings, "no interface can have %.46s: give a host's address", host);
	return true;
}

static bool
add_address(struct settings *settings, char *word)
{
	struct crag_config *config = &settings->config;
	struct crag_address address = {.line = settings->line};

	if (!read_address(settings, word, &address))
		return false;
	for (unsigned int i = 0; i < config->address_count; i++)
		if (crag_gid_equal(&config->addresses[i].gid, &address.gid))
			return refuse(settings, "%.46s is given twice: keep one of the two", word);
	if (config->address_count == CRAG_MAX_ADDRESSES)
		return refuse(settings, "give at most %d addresses, and add the rest with ip",
			      CRAG_MAX_ADDRESSES);
	config->addresses[config->address_count++] = address;
	return true;
}

/* "dev" applies to all addresses in front of it, back to the last "dev". */
static bool
parse_address(struct settings *settings, const char *text)
{
	struct crag_config *config = &settings->config;
	char words[512], *rest;

	if (settings->replaces)
		config->address_count = 0;
	if (snprintf(words, sizeof(words), "%s", text) >= (int)sizeof(words))
		return refuse(settings, "the list is too long: give each address by itself");

	unsigned int before = config->address_count, first = before, device;

	for (char *word = strtok_r(words, SEPARATORS, &rest); word;
	     word = strtok_r(NULL, SEPARATORS, &rest)) {
		const char *end = NULL;

		if (first == config->address_count || strcasecmp(word, "dev") != 0) {
			if (!add_address(settings, word))
				return false;
			continue;
		}
		if ((word = strtok_r(NULL, SEPARATORS, &rest)) && !strncasecmp(word, "crag", 4))
			end = scan_number(word + 4, 0, CRAG_MAX_DEVICES - 1, &device);
		if (!end || *end)
			return refuse(settings,
				      "give dev one of crag0 to crag%d; make VLANs with ip",
				      CRAG_MAX_DEVICES - 1);
		while (first < config->address_count)
			config->addresses[first++].device = device;
	}
	return config->address_count > before || refuse(settings, "give an address");
}

static void
show_address(SHOW)
{
	char text[CRAG_GID_TEXT_MAX];

	for (unsigned int i = 0; i < config->address_count; i++) {
		const struct crag_address *address = &config->addresses[i];

		fprintf(out, "%s%s/%u", i ? "\n" : "", crag_gid_format(&address->gid, text),
			address->prefix_length);
		if (address->device)
			fprintf(out, " dev crag%u", address->device);
	}
}

const struct setting address_settings[] = {
	{"address", SETTING_REPEATS, parse_address, show_address, "ADDRESS/BITS",
	 "added to crag0; \"... dev crag1\" for another", RELOADS_ALL(addresses, address_count)},
	{0},
};
