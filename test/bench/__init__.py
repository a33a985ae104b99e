# SPDX-License-Identifier: BSD-3-Clause
"""./dev bench: Crag beside the bare link and UCX over kernel TCP. It measures; it is no test."""
