"""A cohort that is followed through an event, such as a storm."""
