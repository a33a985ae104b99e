/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tests of ports share. */
#pragma once

#include "../../daemon/net/namespace.h"
#include "port/port.h"

#define JUMBO_MTU 4200
#define TEST_ETHERTYPE 0x88b5

extern char why[320];

void start_eal(void);
/* In a network namespace of its own, with the veth pair `near` and `far`. */
void start_with_veth(void);

uint16_t add_device(const char *name, const char *args);
void open_port(struct crag_port *port, struct crag_port_config config);
void expect_refusal(struct crag_port_config config, int err, const char *cure);
