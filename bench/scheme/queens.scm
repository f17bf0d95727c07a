(define (range from to)
  (if (> from to) '() (cons from (range (+ from 1) to))))

(define (safe? row distance placed)
  (or (null? placed)
      (and (not (= (car placed) (+ row distance)))
           (not (= (car placed) (- row distance)))
           (safe? row (+ distance 1) (cdr placed)))))

; Counts the ways to place the rows in `untried` and `skipped`, with one of `untried` next.
(define (solutions untried skipped placed)
  (cond ((pair? untried)
         (+ (if (safe? (car untried) 1 placed)
                (solutions (append (cdr untried) skipped) '() (cons (car untried) placed))
                0)
            (solutions (cdr untried) (cons (car untried) skipped) placed)))
        ((null? skipped) 1)
        (else 0)))

(define (run) (solutions (range 1 13) '() '()))
