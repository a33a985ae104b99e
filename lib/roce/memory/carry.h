/* SPDX-License-Identifier: BSD-3-Clause */
/* What a restart does with regions, windows and the relay's jobs: see roce/image/image.h. */
#pragma once

#include "roce/memory/relay.h"

extern const struct crag_layout crag_space_layout, crag_region_layout, crag_window_layout,
	crag_relay_layout, crag_relay_job_layout;

/* These are for what has been carried as a part of something else. */
void crag_window_carry(struct crag_image *image, struct crag_window *window);
void crag_relay_job_carry(struct crag_image *image, struct crag_relay_job *job);

/* In the successor, once pointers are right: they go on under that engine's `relays`. */
void crag_relay_resume(struct crag_relays *relays, struct crag_relay *relay);
void crag_relay_job_resume(struct crag_relays *relays, struct crag_relay_job *job);
