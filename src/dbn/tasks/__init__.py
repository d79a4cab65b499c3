"""One module for each task, from its targets to its part of the report."""

# `task: auto` takes the first that suits the data.
TASKS = {
    "topics": "dbn.tasks.topics:Topics",
    "reconstruct": "dbn.tasks.reconstruct:Reconstruct",
    "classify": "dbn.tasks.classify:Classify",
    "regress": "dbn.tasks.regress:Regress",
    "recommend": "dbn.tasks.recommend:Recommend",
}
