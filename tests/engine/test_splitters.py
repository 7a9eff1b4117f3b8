import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

import cvagg


@pytest.mark.parametrize(("n_groups", "kind"), [(5000, StratifiedGroupKFold), (5001, GroupKFold)])
def test_very_many_groups_are_not_stratified(n_groups, kind):
    rows = np.arange(n_groups)
    result = cvagg.evaluate(DummyClassifier(), rows[:, None], rows % 2, cv=2, groups=rows)
    assert result.provenance["splitter"].startswith(f"{kind.__name__}(")
