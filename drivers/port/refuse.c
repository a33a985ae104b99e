/* SPDX-License-Identifier: BSD-3-Clause */
/* The message with which the opening of a port fails. */
#include <stdarg.h>
#include <stdio.h>

#include "port/private.h"

int
crag_port_refuse(struct port_setup *setup, int err, const char *format, ...)
{
	char message[256];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	snprintf(setup->why, setup->why_size, "port %s: %s", setup->port->name, message);
	return err;
}
