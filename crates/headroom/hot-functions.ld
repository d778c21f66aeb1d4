/* Written by bench/order-functions. */
SECTIONS { .text.hot : {
