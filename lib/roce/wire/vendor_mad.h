/* SPDX-License-Identifier: BSD-3-Clause */
/* The header of Crag's own MADs, which are harmless to a peer that is not Crag. Any thread. */
#pragma once

#include <string.h>

#include "roce/wire/headers.h"
#include "roce/wire/mad.h"

#define CRAG_VENDOR_TRANSACTION 8
#define CRAG_VENDOR_ATTRIBUTE 16
#define CRAG_VENDOR_OUI_AT 36
#define CRAG_VENDOR_DATA 40

/*
 * Base version 1, a vendor's class that carries an OUI, class version 1, and the method Send. Linux
 * answers a Get or a Set that nobody takes, and drops a Send.
 */
#define CRAG_VENDOR_HEAD 0x014c0103
#define CRAG_VENDOR_OUI 0x024352 /* locally administered, so no vendor has it */

enum crag_vendor_attribute {
	CRAG_VENDOR_OFFER = 0x5352,   /* doc/selective-repeat.md */
	CRAG_VENDOR_ABSENCE = 0x4142, /* doc/restart.md */
};

static inline void
crag_vendor_mad_init(uint8_t mad[CRAG_MAD_SIZE], enum crag_vendor_attribute attribute)
{
	memset(mad, 0, CRAG_MAD_SIZE);
	crag_put32(mad, CRAG_VENDOR_HEAD);
	crag_put16(mad + CRAG_VENDOR_ATTRIBUTE, attribute);
	crag_put32(mad + CRAG_VENDOR_OUI_AT, CRAG_VENDOR_OUI);
}

static inline bool
crag_vendor_mad_is(const uint8_t mad[CRAG_MAD_SIZE], enum crag_vendor_attribute attribute)
{
	return crag_get32(mad) == CRAG_VENDOR_HEAD &&
	       crag_get16(mad + CRAG_VENDOR_ATTRIBUTE) == attribute &&
	       crag_get32(mad + CRAG_VENDOR_OUI_AT) == CRAG_VENDOR_OUI;
}
