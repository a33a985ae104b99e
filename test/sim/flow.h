/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Random requests from one reliable QP to its peer. They are planned beforehand and carried out, in
 * order, on the buffers' models. So every completion, and at the end every byte, has one right
 * value.
 */
#pragma once

#include "sim.h"

struct sim_flow;

struct sim_flow *sim_flow(struct sim_qp *from, struct sim_qp *to, unsigned int messages);

/* Posts, polls and checks what has completed. Returns whether all has. */
bool sim_flow_advance(struct sim_flow *flow);

/* Checks every buffer from end to end, and that nothing more has completed. */
void sim_flow_check(const struct sim_flow *flow);
