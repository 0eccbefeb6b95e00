#!/bin/sh
# Stands in for the system under test. Its argument is a question such as "19 + 23".
echo "The answer is $(($1))."
