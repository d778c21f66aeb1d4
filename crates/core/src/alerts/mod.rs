//! Alert history: which findings are news.
