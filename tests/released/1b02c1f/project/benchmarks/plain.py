import shop


class Counts:
    params = ["small", "large"]
    param_names = ["order"]

    def setup_cache(self):
        return {"small": 1, "large": 100}

    def track_steps(self, sizes, order):
        return shop.STEPS * sizes[order]

    track_steps.unit = "steps"


def track_score():
    return 10 * shop.STEPS


def time_total():
    sum(range(100))


time_total.number, time_total.repeat, time_total.warmup_time = 10, 5, 0
