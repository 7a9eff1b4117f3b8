"""Find a rare class in real data, and see how far the mean of per-fold F1 falls short.

The data are scikit-learn's copy of the UCI handwritten digits (E. Alpaydin and C. Kaynak).
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvagg

# The task is to spot an 8. Keeping one 8 in ten makes it rare: about 1% of the images.
images, digit = load_digits(return_X_y=True)
keep = (digit != 8) | (np.cumsum(digit == 8) % 10 == 0)
X, y = images[keep], digit[keep] == 8

model = make_pipeline(StandardScaler(), LogisticRegression())
cv = StratifiedKFold(10, shuffle=True, random_state=0)
print(cvagg.evaluate(model, X, y, cv=cv))
