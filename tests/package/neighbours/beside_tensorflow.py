"""Loads the library at argv[1] before or after TensorFlow, as argv[2] says, and has both compute 3 to the fourth."""

import ctypes
import sys

if sys.argv[2] == "before":
    ctypes.CDLL(sys.argv[1])

import tensorflow.compat.v1 as tf

fourth_power = ctypes.CDLL(sys.argv[1]).FourthPower
fourth_power.restype = ctypes.c_float
ours = fourth_power(ctypes.c_float(3))
with tf.Graph().as_default(), tf.Session() as session:
    print(ours, session.run(tf.pow(3.0, 4.0)))
