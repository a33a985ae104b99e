/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Agrees on Crag's extensions. They travel in the Q_Key of a REQ and of its REP, which only
 * reliable datagrams have a use for: Linux sends 0 there and ignores what it gets. The REQ offers,
 * and the REP names those that its sender has switched on.
 */
#pragma once

#include "roce/cm/private.h"

#define CM_EXTENSION_MARK 0xc4a60000u
#define CM_EXTENSION_BITS 0x0000ffffu

static inline uint32_t
cm_extensions_possible(const struct crag_cm_id *id)
{
	return id->qp_type == IBV_QPT_RC ? id->cm->host->extensions : 0;
}

static inline uint32_t
cm_extensions_encode(uint32_t extensions)
{
	return extensions ? CM_EXTENSION_MARK | extensions : 0;
}

/* Those that the peer's message names and that this end has too. */
static inline uint32_t
cm_extensions_decode(const struct crag_cm_id *id, const struct crag_mad *mad)
{
	return (mad->qkey & ~CM_EXTENSION_BITS) == CM_EXTENSION_MARK
		       ? mad->qkey & cm_extensions_possible(id)
		       : 0;
}

/* Returns those that are now on. */
static inline uint32_t
cm_extensions_start(struct crag_cm_id *id, uint32_t extensions)
{
	return extensions && !CM_HOST(id->cm, extend, id->owner.client, id->terms.qpn, extensions)
		       ? extensions
		       : 0;
}
