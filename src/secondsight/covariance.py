"""Covariance pooling, as a layer for your own networks."""

from secondsight.networks.covariance import CovariancePooling

__all__ = ["CovariancePooling"]
