/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A model of a hardware NIC that WRITEs without end. It shares no code with Crag's requester. It
 * has no window, goes back at a NAK, and runs DCQCN with the defaults that NVIDIA documents.
 */
#pragma once

#include "sim.h"

/* Takes the place of `from`, and of its host's workers. Each message covers `sink`. */
void sim_nic(struct sim_qp *from, const struct sim_buffer *sink, const uint8_t *source);
