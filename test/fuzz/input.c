/* SPDX-License-Identifier: BSD-3-Clause */
#include "input.h"

#include <sanitizer/common_interface_defs.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const uint8_t *next;
static size_t left;

void
fail(const char *format, ...)
{
	char text[1024] = "ERROR: ";
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + strlen(text), sizeof(text) - strlen(text), format, arguments);
	va_end(arguments);
	__sanitizer_report_error_summary(text);
	abort();
}

void
input_begin(const uint8_t *data, size_t size)
{
	next = data;
	left = size;
}

bool
input_left(void)
{
	return left;
}

void
take_bytes(void *to, size_t size)
{
	size_t given = size < left ? size : left;

	memset(mempcpy(to, next, given), 0, size - given);
	next += given;
	left -= given;
}

uint64_t
take(size_t bytes)
{
	uint64_t value = 0;

	for (size_t i = 0; i < bytes && left; i++, left--)
		value |= (uint64_t)*next++ << 8 * i;
	return value;
}

uint32_t
below(uint32_t limit)
{
	return take(limit > 1 << 16 ? 4 : limit > 1 << 8 ? 2 : 1) % limit;
}

bool
rarely(void)
{
	return take(1) % 16 == 13;
}

uint64_t
extreme(void)
{
	unsigned int how = take(1);
	uint64_t power = 1ull << how % 64;

	switch (how / 64) {
	case 0:
		return take(1);
	case 1:
		return power + below(3) - 1;
	case 2:
		return -power;
	default:
		return take(1 << how % 4);
	}
}

uint64_t
mostly(uint64_t usual)
{
	return rarely() ? extreme() : usual;
}

void
spoil(void *bytes, size_t size)
{
	for (unsigned int count = 1 + below(3); count && size; count--) {
		size_t width = 1 << below(4), at = below(size) & -width;
		uint64_t value = width == 1 ? take(1) : extreme();

		memcpy((uint8_t *)bytes + at, &value, width < size - at ? width : size - at);
	}
}
