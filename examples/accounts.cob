       01  ACCOUNT.
           05  ACCOUNT-NO  PIC X(6).
           05  BALANCE     PIC S9(5)V99.
