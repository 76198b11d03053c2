from benchmarks.harness.asv.sweep import finished_cases, supervisor


def supervise(suite, plan):
    """The record of each job, from a real supervisor."""
    with supervisor(suite) as client:
        return [case.record for case in finished_cases(client, plan)]
