tablecast_layer(
  FAST excel_sheet.cpp excel_values.cpp workbook.cpp
  EXPOSES formats/csv
  LIBRARIES PkgConfig::zip)
