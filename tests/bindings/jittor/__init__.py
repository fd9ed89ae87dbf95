"""Jittor's API: values, shapes, dtypes and argument names. Where its manual and Jittor differ, jute follows Jittor."""
