/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether a port's receive queue is backing up, which no switch would mark. For its engine. */
#pragma once

#include "port/port.h"
#include "roce/cc/dcqcn.h"

/* A burst this long may have left frames behind. Some drivers give no more, whatever waits. */
#define CRAG_LONG_BURST 32

/* Call it after a long burst. `long_bursts` is how many there have been in a row. */
enum crag_pressure crag_port_pressure(const struct crag_port *port, uint16_t queue,
				      unsigned int long_bursts);
