"""SciPy and scikit-learn take jute's arrays through the Array API standard, and give such arrays back.

SciPy reads its switch when it is imported, so each test has a process of its own.
"""

PRELUDE = """
import numpy, jute.numpy
rng = numpy.random.default_rng(0)
X, v = rng.standard_normal((60, 6)), rng.random(60) + 0.1
y = X @ rng.standard_normal(6) + 0.1 * v

def agree(name, function):
    got = function(*(jute.numpy.asarray(data) for data in (X, y, v)))
    assert isinstance(got, jute.numpy.ndarray), (name, type(got))
    numpy.testing.assert_allclose(got, function(X, y, v), rtol=1e-7, atol=1e-9, err_msg=name)
"""


def test_scipy(run_python):
    source = """
from scipy import fft, integrate, special, stats
from scipy.cluster import vq

for name, function in {
    "logsumexp": lambda X, y, v: special.logsumexp(X, axis=1),
    "softmax": lambda X, y, v: special.softmax(X, axis=1),
    "rfft": lambda X, y, v: fft.rfft(X, axis=0),
    "trapezoid": lambda X, y, v: integrate.trapezoid(X, axis=0),
    "whiten": lambda X, y, v: vq.whiten(X),
    "zscore": lambda X, y, v: stats.zscore(X),
    "skew": lambda X, y, v: stats.skew(X),
    "entropy": lambda X, y, v: stats.entropy(v),
    "gmean": lambda X, y, v: stats.gmean(v),
    "pearsonr": lambda X, y, v: stats.pearsonr(y, v).pvalue,
    "ttest_ind": lambda X, y, v: stats.ttest_ind(y, v).statistic,
}.items():
    agree(name, function)
"""
    run_python(PRELUDE + source, SCIPY_ARRAY_API="1")


def test_scikit_learn(run_python):
    source = """
import sklearn
from sklearn import decomposition, discriminant_analysis, linear_model, naive_bayes, preprocessing

sklearn.set_config(array_api_dispatch=True)
for name, function in {
    "PCA": lambda X, y, v: decomposition.PCA(3, svd_solver="full").fit_transform(X),
    "Ridge": lambda X, y, v: linear_model.Ridge(solver="svd").fit(X, y).predict(X),
    "LDA": lambda X, y, v: discriminant_analysis.LinearDiscriminantAnalysis().fit(X, (y > 0) * 1).predict_proba(X),
    "GaussianNB": lambda X, y, v: naive_bayes.GaussianNB().fit(X, (y > 0) * 1).predict_proba(X),
    "StandardScaler": lambda X, y, v: preprocessing.StandardScaler().fit_transform(X),
    "MinMaxScaler": lambda X, y, v: preprocessing.MinMaxScaler().fit_transform(X),
}.items():
    agree(name, function)
"""
    run_python(PRELUDE + source, SCIPY_ARRAY_API="1")
