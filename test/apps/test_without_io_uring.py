# SPDX-License-Identifier: BSD-3-Clause
"""UCX and Open MPI, for an ordinary user to whom io_uring is refused."""

import pytest

from memory_cases import AS_NOBODY, NO_IO_URING, run_mpi, run_ucx

pytestmark = pytest.mark.slow

CONFINED = f"{AS_NOBODY} {NO_IO_URING}"


@pytest.mark.parametrize("test", ["tag_bw", "ucp_put_bw", "ucp_get"])
def test_ucx(lab, test):
    run_ucx(lab.a, lab.b, test, CONFINED)


def test_mpi(lab):
    run_mpi(lab.a, CONFINED)
