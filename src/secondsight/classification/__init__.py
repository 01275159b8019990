"""Classification with ensembles of covariance-pooling heads (Akodad et al.)."""
