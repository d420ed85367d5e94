"""The Python interface, after scikit-learn's."""
