"""Draw why pooling matters for a rare class, and write the whole report as a page.

The data are the Breast Cancer Wisconsin (Diagnostic) set of Wolberg, Street and Mangasarian, as
shipped with scikit-learn, with the malignant cases thinned until they are rare. Writes pooled.png
and report.html to the working directory. Needs the `plot` extra.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvagg

cancer = load_breast_cancer()
y = cancer.target_names[cancer.target]
kept = (y == "benign") | (np.cumsum(y == "malignant") % 12 == 0)

result = cvagg.evaluate(
    make_pipeline(StandardScaler(), LogisticRegression()),
    cancer.data[kept],
    y[kept],
    cv=KFold(20, shuffle=True, random_state=0),
    pos_label="malignant",
    tags={"data": "breast cancer, every twelfth malignant case"},
)
print(result)
result.to_html("report.html")

figure, (left, right) = plt.subplots(
    1, 2, figsize=(9, 3.5), width_ratios=[2, 1], layout="constrained"
)
result.plot.fold_scores("f1", left)
left.set_title("Folds without a malignant case pull the mean F1 down", fontsize="medium")
result.plot.confusion_matrix(right)
figure.savefig("pooled.png", dpi=130)
plt.close(figure)
