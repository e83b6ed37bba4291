"""Novel Class Discovery for MMEngine and MMPreTrain."""
