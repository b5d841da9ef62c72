"""Active-set solvers for SVM duals and the enclosing ball, on explicit kernel matrices."""
