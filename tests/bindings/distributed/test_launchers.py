"""What `import jute` makes of a launcher's variables."""

import pytest

WITHOUT_MPI4PY = "import sys; sys.modules['mpi4py'] = None\n"
REPORT = "import os, jute as jt; print(jt.in_mpi, jt.world_size, 'JUTE_RANK_PID' in os.environ)"


def launches(size):
    return [
        {"PMI_RANK": "0", "PMI_SIZE": size, "SLURM_NTASKS": "8"},
        {"PMIX_RANK": "0", "SLURM_NTASKS": size},
        {"PMIX_RANK": "0", "SLURM_STEP_NUM_TASKS": size, "SLURM_NTASKS": "8"},
        {"MV2_COMM_WORLD_RANK": "0", "MV2_COMM_WORLD_SIZE": size},
        {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": size, "PMI_RANK": "0", "PMI_SIZE": "1"},
    ]


@pytest.mark.parametrize("variables", launches("1"), ids=" ".join)
def test_a_single_task_needs_no_mpi(run_python, variables):
    assert run_python(WITHOUT_MPI4PY + REPORT, **variables).stdout == "False 1 False\n"


@pytest.mark.parametrize("variables", launches("2"), ids=" ".join)
def test_several_tasks_do(run_python, variables):
    assert "mpi4py is missing" in run_python(WITHOUT_MPI4PY + REPORT, check=False, **variables).stderr


def test_a_single_task_starts_no_mpi_but_mpirun_does(mpirun):
    assert mpirun(None, REPORT, **launches("1")[0]).stdout == "False 1 False\n"
    assert mpirun(1, REPORT).stdout == "True 1 True\n"


def test_ranks_that_mpi_sees_alone_are_an_error(mpirun):
    done = mpirun(1, f"import os; os.environ['OMPI_COMM_WORLD_SIZE'] = '4'\n{REPORT}", check=False)
    assert done.returncode != 0 and "started 4 ranks" in done.stderr
