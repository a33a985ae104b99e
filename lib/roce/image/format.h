/* SPDX-License-Identifier: BSD-3-Clause */
/* The version of the image. */
#pragma once

/*
 * A digest of every layout and of the structures that they name. Only daemons with the same one can
 * replace each other. test/e2e/test_image_format.py holds it to the code, and gives the new value.
 */
#define CRAG_IMAGE_FORMAT 0x4dba2927ac017715ull
/* Part of the digest. Raise it when carried bytes change their meaning and keep their type. */
#define CRAG_IMAGE_REVISION 1
