"""What a stage takes from its plan, and from the stages before it."""

from dbn.compute.devices import Compute
from dbn.learners.problem import Problem
from dbn.models.belief import Belief
from dbn.project.graph import output_of
from dbn.project.plan import Plan, ScoringPlan, TrainingPlan
from dbn.settings import PRETRAINED
from dbn.stack.model import Stack
from dbn.store.datasets import load_dataset
from dbn.store.models import stack_folder
from dbn.tasks.base import Task, problem_of


def problem_for(plan: ScoringPlan) -> Problem[Task]:
    return problem_of(load_dataset(output_of("prepare")), plan.trials)


def belief_for(plan: Plan, start: str = PRETRAINED, repeat: int = 0) -> Belief:
    return Belief.load(stack_folder(output_of(plan.built_on[-1]), start, repeat))


def stacks_for(plan: ScoringPlan, start: str) -> list[Stack]:
    """One for each repeat."""
    return [belief_for(plan, start, n).stack for n in range(plan.trials.repeats)]


def compute_for(plan: TrainingPlan) -> Compute:
    return Compute.resolve(plan.device, plan.precision)
