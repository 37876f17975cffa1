"""The file formats. `storage` chooses one by the file's name.

npz          our own format, with its `header` and `graphs`
onnx_*       the reader, its operators and their evaluation; the writer
keras_*      from a file to layers and weights (reader), their wiring (models), and their arithmetic
matlab_*     the syntax of genFunction's files, its evaluation, and their inputs and bounds (reader)
c_writer     a network as C source
archives     zip members, within limits
hdf5         h5py in a child process, since damaged files can hang it
"""
