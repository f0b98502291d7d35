"""The parts of `Queue`, one for each subject. They import what is slow only when it is used."""
