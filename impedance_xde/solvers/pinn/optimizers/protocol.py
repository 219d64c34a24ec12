"""What `Model.train` needs of an optimizer."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

# It receives each term of the loss, before training and after each iteration. True ends the training.
type Reporter = Callable[[np.ndarray], bool]


class Minimizer(ABC):
    @abstractmethod
    def minimize(self, max_iterations: int, report_losses: Reporter) -> None:
        """Update the variables of the model's network, until no step lowers the loss."""
