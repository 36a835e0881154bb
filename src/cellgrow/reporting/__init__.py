"""Pages and exported files, made of words, tables and figures. Named so as not to hide `report`."""
