"""Published tables as sweeps: a study is a sweep file that also holds the published figures."""

from sweeps.studies.study import Study, load_study, study_names

__all__ = ["Study", "load_study", "study_names"]
