"""The papers' methods, for comparison with the default: the usual rules, the SVM and the cascade.

They share the places and features of Kavak et al. (2018). Each module is searched for methods, but for those
whose name starts with `_`.
"""
