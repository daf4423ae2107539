"""A parcel's notice."""
from bots.botsconfig import *
import os

syntax = {'version': os.getenv('VERSION')}

structure = [
{ID: 'ST', MIN: 1, MAX: 1, LEVEL: [
    {ID: 'PAR', MIN: 1, MAX: 1},  # It comes first.
    {ID: 'BOX', MIN: 0, MAX: 99999, LEVEL: [
        {ID: u"PAR", MIN: 0, MAX: 1},
    ]},
    {ID: 'SE', MIN: 1, MAX: 1},
]},
]

recorddefs = {
'PAR': [['BOTSID', 'M', 3, 'AN'], ['PAR01', 'M', (2, 3), 'AN'], ['PAR02', ('C', 2), 8, 'DT']],
'BOX': [['BOTSID', 'M', 3, 'AN'], ['BOX01', 'C', [['BOX01.01', 'M', 1, 'AN'], ['BOX01.02', 'C', 4.1, 'R']]]],
}
