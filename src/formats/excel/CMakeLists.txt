tablecast_layer(
  FAST excel_sheet.cpp workbook.cpp
  EXPOSES formats/csv
  LIBRARIES PkgConfig::zip)
