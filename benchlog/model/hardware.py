"""Names a CPU. The recipe is frozen: a change would split every user's series."""

import re


def cpu_name(model: str, cores: object = None, family: object = None, number: object = None) -> str:
    """Name a CPU, as in `amd-ryzen-9-7950x-32c`, from the model's name and the count of logical cores."""
    # A hypervisor may give every generation one name, such as "AMD EPYC" or "Intel Xeon CPU @ 2.20GHz".
    if family is not None and not re.search(r"\d", plain := model.partition("@")[0]):
        model = f"{plain} f{family}m{'' if number is None else number}"
    model = re.sub(r"\((r|tm)\)|@.*|\b\d+-cores?\b|\b(cpu|processor)\b", " ", model.lower())
    words = re.findall(r"[a-z0-9]+", model)
    return "-".join([*words, f"{cores}c"] if cores else words)
