"""A cluster, or any group of training rows, in words."""

from eigenserve.explanations import Group, shown


def group_in_words(group: Group) -> dict[str, list[str]]:
    """Its `labels`, its `typical` rows and the `columns` that set it apart, each as a list of phrases."""
    labels = [f"{name} {share:.0%}" for name, share in group.labels.items()]
    if group.measured and group.labels:
        low, median, high = map(shown, group.labels.values())
        labels = [f"median {median}", f"most from {low} to {high}"]
    return {"labels": labels, "typical": list(map(str, group.typical)), "columns": list(map(str, group.columns))}
