"""Figures, and the pages made of them. (Named so as not to hide the function `cellgrow.report`.)"""
