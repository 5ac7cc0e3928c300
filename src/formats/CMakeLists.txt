tablecast_layer(
  FAST cell_array.cpp compression.cpp file_format.cpp frame_writer.cpp input_file.cpp number_text.cpp read_options.cpp
       text_encoding.cpp
  EXPOSES connect
  LIBRARIES Arrow::arrow_shared)
