/* SPDX-License-Identifier: BSD-3-Clause */
/* The port in InfiniBand's terms, which both the verbs and sysfs show. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The encodings of the PortInfo attribute. */
enum {
	CRAG_PHYS_DISABLED = 3,
	CRAG_PHYS_LINK_UP = 5
};

struct crag_port_rate {
	uint32_t mbps;
	uint8_t width;
	uint8_t speed;
	const char *name;
};

/* A port that states no speed counts as 10 Gb/s. */
static inline uint32_t
crag_port_mbps(uint32_t stated)
{
	return stated ? stated : 10000;
}

/* InfiniBand knows only lanes of a few speeds. This is the nearest that is not faster. */
static inline const struct crag_port_rate *
crag_port_rate(uint32_t stated)
{
	enum {
		X1 = 1,
		X4 = 2,
		X8 = 4
	};
	enum {
		SDR = 1,
		DDR = 2,
		QDR = 4,
		EDR = 32,
		HDR = 64
	};
	static const struct crag_port_rate rates[] = {
		{2500, X1, SDR, "1X SDR"},   {5000, X1, DDR, "1X DDR"},
		{10000, X1, QDR, "1X QDR"},  {20000, X4, DDR, "4X DDR"},
		{25000, X1, EDR, "1X EDR"},  {40000, X4, QDR, "4X QDR"},
		{50000, X1, HDR, "1X HDR"},  {100000, X4, EDR, "4X EDR"},
		{200000, X4, HDR, "4X HDR"}, {400000, X8, HDR, "8X HDR"},
	};
	size_t i = sizeof(rates) / sizeof(rates[0]) - 1;

	while (i && rates[i].mbps > crag_port_mbps(stated))
		i--;
	return &rates[i];
}
